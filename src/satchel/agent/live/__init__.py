"""`satchel doctor --live`: tries what Satchel assumes on the user's own provider and model."""
