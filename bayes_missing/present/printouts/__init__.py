"""What each kind of result says when it is printed."""
