from benchmarks.yardstick import section

print(section())
