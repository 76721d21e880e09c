#include "ctl/render/terminal.h"

#include <langinfo.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_COLUMNS = 80, FEWEST_COLUMNS = 20 };

struct terminal terminal_of(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    const char *type = getenv("TERM");
    struct terminal terminal = {.columns = DEFAULT_COLUMNS};
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col >= FEWEST_COLUMNS)
        terminal.columns = size.ws_col;
    terminal.interactive =
        isatty(fileno(stream)) && !(no_color && *no_color) && !(type && strcmp(type, "dumb") == 0);
    terminal.blocks = terminal.interactive && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    return terminal;
}
