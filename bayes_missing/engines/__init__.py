"""The engines that fit a model, and the choice among them."""
