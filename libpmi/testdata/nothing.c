/* Shows whether a sanitizer works on this machine. */
int main(void)
{
    return 0;
}
