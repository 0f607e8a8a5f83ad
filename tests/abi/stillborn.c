/* An engine that ends the process as soon as it is loaded. */
#include <unistd.h>

__attribute__((constructor)) static void leave(void)
{
	_exit(7);
}
