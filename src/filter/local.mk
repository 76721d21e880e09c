noinst_LIBRARIES += libfilter.a
libfilter_a_CFLAGS = $(SRC_CFLAGS)
libfilter_a_SOURCES = \
	src/filter/model/call.c src/filter/model/call.h \
	src/filter/model/filter.c src/filter/model/filter.h \
	src/filter/model/link.c src/filter/model/link.h \
	src/filter/model/message_size.c src/filter/model/message_size.h \
	src/filter/model/server.c src/filter/model/server.h
