// printf becomes code that reserves words in the print record, and fills them.
kernel void k(int n) { printf("%d\n", n); }
