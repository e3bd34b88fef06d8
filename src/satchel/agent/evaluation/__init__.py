"""`satchel eval`: whether tasks still get done with the context managed, and at what cost."""
