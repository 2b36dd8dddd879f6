"""Finds the sick station by comparing each with its peers, and with monitors where there are any."""

from edgeaq.stations.peers.comparison import PeerMemory, Peers
from edgeaq.stations.peers.evidence import REASONS

__all__ = ["REASONS", "PeerMemory", "Peers"]
