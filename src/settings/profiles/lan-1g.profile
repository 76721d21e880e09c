# Switched gigabit Ethernet. The client and the server stay as they are.
format = 1

link_bandwidth = 1Gbit
link_duplex = full
link_rtt = 200us
link_overhead = 70          # Ethernet's 38 bytes, and a TCP header with time stamps.
