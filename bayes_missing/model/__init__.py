"""What a model is. No concrete assumption is named here."""
