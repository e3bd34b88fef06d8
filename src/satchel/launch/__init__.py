"""`satchel run`: a client, pointed at a private proxy, with none of the user's files changed."""
