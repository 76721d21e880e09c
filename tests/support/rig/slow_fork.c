/* Preloaded into a program, makes each child that it forks start late, as on a busy machine. */
#include <pthread.h>
#include <unistd.h>

enum { DELAY_MICROSECONDS = 500000 };

static void delay(void)
{
    usleep(DELAY_MICROSECONDS);
}

__attribute__((constructor)) static void delay_children(void)
{
    pthread_atfork(NULL, NULL, delay);
}
