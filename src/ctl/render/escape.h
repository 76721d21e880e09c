/* Paths and commands are any bytes. These keep them text in each format. Free what is returned. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Valid UTF-8 that no terminal acts on: whatever else there is becomes \xNN. */
char *escape_visible(const char *text);
/* The text itself if it is valid UTF-8, and its visible form if not. */
json_t *escape_json(const char *text);
/* Words as a shell would need them typed. */
char *escape_command(char *const *words);
/* As a field of fstab or mountstats: white space and other awkward bytes as \ooo. */
char *escape_field(const char *text);

/* HTML: `text`, which is visible already, between two pieces of markup. */
void print_element(const char *open, const char *text, const char *close, FILE *out);
void print_csv_field(FILE *out, const char *text);
