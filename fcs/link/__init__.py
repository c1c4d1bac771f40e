"""Frames, handshake and ZeroMQ sockets, shared by both ends of the link."""
