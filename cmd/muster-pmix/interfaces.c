//go:build pmix

#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

/* gVisor answers SIOCGIFADDR with the address alone. libpmix then finds no interface whose family is IPv4, not even
 * loopback, and does not start. So the program's ioctl takes the place of the C library's, and adds what Linux would. */
int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int result = syscall(SYS_ioctl, fd, request, argument);
    if (result == 0 && request == SIOCGIFADDR)
        ((struct ifreq *) argument)->ifr_addr.sa_family = AF_INET;
    return result;
}
