# Turns profile files into the C arrays that profile.h declares.
BEGIN {
    print "#include \"settings/profile.h\""
    printf "const char *const profile_texts[] = {\"\", \"\""
}
FNR == 1 {
    name = FILENAME
    sub(/.*\//, "", name)
    sub(/\.profile$/, "", name)
    names = names "\"" name "\", "
    print ","
}
{
    gsub(/["\\]/, "\\\\&")
    print "\"" $0 "\\n\""
}
END {
    print "};"
    print "const char *const profile_names[] = {\"none\", \"custom\", " names "NULL};"
}
