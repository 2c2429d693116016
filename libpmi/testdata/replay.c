/* Gives a fuzz target each file that is named, as libFuzzer would, and says "passed" after each. */
#include "../fuzz/target.h"

#include <stdio.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct stat status;
        FILE *file = fopen(argv[i], "r");
        assert(file && stat(argv[i], &status) == 0);
        size_t length = (size_t)status.st_size;
        uint8_t *data = malloc(length);
        assert(fread(data, 1, length, file) == length);
        fclose(file);
        LLVMFuzzerTestOneInput(data, length);
        free(data);
        puts("passed");
    }
    return 0;
}
