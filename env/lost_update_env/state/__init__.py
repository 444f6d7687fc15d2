"""Documents, their JSON text, and the versioned stores that hold them."""
