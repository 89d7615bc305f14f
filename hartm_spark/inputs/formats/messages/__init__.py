"""Internal: mail and chats, in which a message is a document."""
