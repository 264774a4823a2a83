name: xhigh
