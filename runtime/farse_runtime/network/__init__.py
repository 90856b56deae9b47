"""What a network is: its description, and the layers that it comes to on a sensor."""
