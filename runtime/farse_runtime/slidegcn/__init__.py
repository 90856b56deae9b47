"""SlideGCN: a graph of the events in a sliding window, of which only the changed part is computed."""
