/* builtins.c: a stand-in for NVRTC's builtins, which only has to be loaded. */
const int stand_in_builtins = 1;
