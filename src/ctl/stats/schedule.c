#include "ctl/stats/schedule.h"

#define INTERVAL_MIN MILLISECOND
#define INTERVAL_MAX (SECOND * 86400 * 365)

bool schedule_set_interval(struct schedule *schedule, const char *word, struct error *error)
{
    return (parse_duration(word, &schedule->interval) && schedule->interval >= INTERVAL_MIN &&
            schedule->interval <= INTERVAL_MAX) ||
           error_set(error, "bad interval '%s': use a duration such as 2 or 500ms", word);
}

bool schedule_set_count(struct schedule *schedule, const char *word, struct error *error)
{
    return (!schedule->count && parse_count(word, &schedule->count) && schedule->count) ||
           error_set(error, "bad count '%s': use one number, from 1 up", word);
}

bool schedule_take_operand(struct schedule *schedule, const char **path, const char *word,
                           struct error *error)
{
    nanos duration;
    if (parse_duration(word, &duration))
        return (schedule->interval ? schedule_set_count : schedule_set_interval)(schedule, word,
                                                                                 error);
    if (*path)
        return error_set(error, "'%s' is neither an interval nor a count", word);
    *path = word;
    return true;
}
