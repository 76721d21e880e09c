# A good 802.11ac connection. The client and the server stay as they are.
format = 1

link_bandwidth = 300Mbit    # What is left of the air time for data.
link_duplex = shared
link_rtt = 4ms              # With the radio's own retries, which hide its losses.
link_overhead = 70
