# 0 "first.cl"
name
