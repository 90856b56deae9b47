"""Routing events through a network, and the state that a stream keeps. Backends do the arithmetic."""
