"""What the setting `embedding_model` becomes once its name has been looked up."""


class EncoderFiles:
    """A sentence encoder's files, in memory. So they reach the executors, and a model's folder, with the settings."""

    def __init__(self, name: str, network: bytes, tokenizer: bytes, options: bytes, words: bytes = b"") -> None:
        self.name = name  # only ever shown
        self.network = network  # ONNX
        self.tokenizer = tokenizer  # a tokenizer.json
        self.options = options  # JSON: how the network is used
        self.words = words  # If the network has read only a sample: the `WordVectors` that stand in for it.

    def with_words(self, words: bytes) -> "EncoderFiles":
        return EncoderFiles(self.name, self.network, self.tokenizer, self.options, words)

    def has_network_of(self, other: "EncoderFiles") -> bool:
        """Whether the two differ in their options at most."""
        return (self.network, self.tokenizer) == (other.network, other.tokenizer)

    def __eq__(self, other: object) -> bool:
        """Whether their vectors lie in one space."""
        return isinstance(other, EncoderFiles) and self.has_network_of(other) and self.options == other.options

    def __hash__(self) -> int:
        return hash(self.options)  # The network is too large to hash in every task.

    def __repr__(self) -> str:
        return self.name


WAITING = EncoderFiles("waiting", b"", b"", b"")
"""With this one, readers keep each text for later. How many to encode depends on how many there are."""
