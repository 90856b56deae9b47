"""The `bench` command: latency, throughput and where the time goes."""
