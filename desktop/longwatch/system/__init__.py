"""Paths, files, keys, processes and sockets: everything that differs between operating systems."""
