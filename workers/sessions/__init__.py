"""What goes into sessions and checks, and what is read from them."""
