/* The NAME or NAME=VALUE,... words of the command line and of standard input. */
#include "relay.h"

static const char *const action_names[] = {
    [PASS] = "pass",
    [DROP_CALL] = "drop_call",
    [DROP_REPLY] = "drop_reply",
    [CUT_CALL] = "cut_call",
    [CUT_REPLY] = "cut_reply",
    [HOLD_CALL] = "hold_call",
    [HOLD_REPLY] = "hold_reply",
    [SHORTEN] = "shorten",
    [ANSWER] = "answer",
    [REPLACE] = "replace",
    [PATCH] = "patch",
    [INFLATE] = "inflate",
    [FAIL] = "fail",
};

static const char *next_field(char **fields)
{
    return *fields ? strsep(fields, ",") : "";
}

static bool parse_action(const char *name, enum action *action)
{
    for (*action = PASS; *action < ARRAY_LENGTH(action_names); ++*action)
        if (strcmp(action_names[*action], name) == 0)
            return true;
    return false;
}

static bool parse_hex(const char *hex, struct fault *fault)
{
    if (strlen(hex) % 2 || hex[strspn(hex, "0123456789abcdef")])
        return false;
    for (; *hex; hex += 2)
        fault->bytes[fault->length++] = strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return true;
}

/* PROCEDURE,SKIP,TIMES,ACTION,NUMBER[,HEX] */
static bool add_fault(char *fields)
{
    struct fault *fault = checked(calloc(1, sizeof *fault + (fields ? strlen(fields) : 0)));
    snprintf(fault->procedure, sizeof fault->procedure, "%s", next_field(&fields));
    if (!parse_count(next_field(&fields), &fault->skip) ||
        !parse_count(next_field(&fields), &fault->times) ||
        !parse_action(next_field(&fields), &fault->action) ||
        !parse_count(next_field(&fields), &fault->number) ||
        !parse_hex(next_field(&fields), fault)) {
        free(fault);
        return false;
    }
    STAILQ_INSERT_TAIL(&relay.faults, fault, link);
    return true;
}

static bool open_output(FILE **file, const char *path)
{
    if (*file)
        fclose(*file);
    *file = fopen(path, "w");
    return *file != NULL;
}

/* call|reply,NUMBER */
static bool add_flip(char *fields)
{
    const char *direction = next_field(&fields);
    bool reply = strcmp(direction, "reply") == 0;
    return (reply || strcmp(direction, "call") == 0) &&
           parse_count(next_field(&fields), &relay.flip_in[reply]);
}

static bool run_action(const char *name)
{
    struct connection *connection;
    struct fault *fault;
    if (strcmp(name, "cut") == 0) {
        LIST_FOREACH(connection, &relay.connections, link)
            connection_cut(connection);
    } else if (strcmp(name, "silence") == 0) {
        LIST_FOREACH(connection, &relay.connections, link)
            connection->silenced = true;
    } else if (strcmp(name, "heal") == 0) {
        STAILQ_FOREACH(fault, &relay.faults, link)
            fault->times = 0;
    } else if (strcmp(name, "freeze") == 0) {
        relay.frozen = true;
    } else if (strcmp(name, "thaw") == 0) {
        relay.frozen = false;
    } else if (strcmp(name, "new_xids") == 0) {
        relay.new_xids = true;
    } else if (strcmp(name, "opaque") == 0) {
        relay.opaque = true;
    } else if (strcmp(name, "starttls") == 0) {
        relay.starttls = true;
    } else if (strcmp(name, "flush") == 0) {
        return relay.log && fflush(NULL) == 0;
    } else {
        return false;
    }
    return true;
}

bool run_command(char *command)
{
    const char *name = strsep(&command, "=");
    if (!command)
        return run_action(name);
    if (strcmp(name, "delay") == 0)
        return parse_duration(command, &relay.delay);
    if (strcmp(name, "rate") == 0)
        return parse_size(command, &relay.rate);
    if (strcmp(name, "slow") == 0)
        return parse_size(next_field(&command), &relay.slow_above) &&
               parse_duration(next_field(&command), &relay.slow_by);
    if (strcmp(name, "toll") == 0)
        return parse_duration(command, &relay.toll);
    if (strcmp(name, "sync") == 0)
        return parse_duration(command, &relay.sync_time);
    if (strcmp(name, "limit") == 0)
        return parse_size(command, &relay.size_limit);
    if (strcmp(name, "fragment") == 0)
        return parse_size(command, &relay.fragment);
    if (strcmp(name, "log") == 0)
        return open_output(&relay.log, command);
    if (strcmp(name, "capture") == 0)
        return open_output(&relay.capture, command);
    if (strcmp(name, "keytab") == 0)
        return kerberos_use_keytab(command);
    if (strcmp(name, "flip") == 0)
        return add_flip(command);
    return strcmp(name, "fault") == 0 && add_fault(command);
}
