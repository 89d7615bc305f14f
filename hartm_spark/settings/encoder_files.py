"""What the setting `embedding_model` becomes once its name has been looked up."""


class EncoderFiles:
    """A sentence encoder's files, in memory. So they reach the executors, and a model's folder, with the settings."""

    def __init__(self, name: str, network: bytes, tokenizer: bytes, options: bytes) -> None:
        self.name = name  # only ever shown
        self.network = network  # ONNX
        self.tokenizer = tokenizer  # a tokenizer.json
        self.options = options  # JSON: how the network is used

    def has_network_of(self, other: "EncoderFiles") -> bool:
        """Whether the two differ in their options at most."""
        return (self.network, self.tokenizer) == (other.network, other.tokenizer)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EncoderFiles) and self.has_network_of(other) and self.options == other.options

    def __hash__(self) -> int:
        return hash(self.options)  # The network is too large to hash in every task.

    def __repr__(self) -> str:
        return self.name
