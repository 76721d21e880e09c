# A 100 Mb/s line across a continent. The client and the server stay as they are.
format = 1

link_bandwidth = 100Mbit
link_duplex = full
link_rtt = 40ms
link_overhead = 70          # Ethernet's 38 bytes, and a TCP header with time stamps.
