"""What runs inside the application. Private, and standard library only."""
