BEGIN { n = 2; }
BEGIN { @count = count(); @sum = sum(n); @avg = avg(n); @min = min(n); @max = max(n); @deviation = stddev(n); n = -10; }
BEGIN { @count = count(); @sum = sum(n); @avg = avg(n); @min = min(n); @max = max(n); @deviation = stddev(n); exit(0); }
