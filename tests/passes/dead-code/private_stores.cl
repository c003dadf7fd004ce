// A store to a private array that nothing reads is removed, unless it may be out of bounds.
kernel void k(int n) {
    int unread[2], checked[2];
    unread[1] = n;
    checked[n] = 1;
}
