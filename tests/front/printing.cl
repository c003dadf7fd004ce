constant char *constant names[] = {"", "exactly8", "longer than two words"};
constant char *constant format = "%s|%-4.*s|%*d|%.*f|";

void show(constant char *name, int value) { printf("%s = %d|", name, value); }

kernel void printing(global char *text, int one) {
    char own[] = "100%";
    constant char *chosen = names[one + 1];
    show("first", one);
    show(names[one], 2);
    printf("%s%s%9s|%.3s|%s|", names[one - 1], chosen, names[one], text, own);
    printf(format, __FUNCTION__, one + 1, chosen, -3 * one, 7, one, 0.25f);

    /* Each of these draws a warning. */
    printf("%f|%5d|%s|%v2d|%d|", -one, 1.5f, 3u, (int3)one, (struct { int a; }){one});
    printf("%x|%d %d|%y 100%\n", (global char *)0 + 16, one);
}

kernel void flooding(global char *text, int one) { printf("%s\n", text); }
