noinst_LIBRARIES += libbackend.a
libbackend_a_CFLAGS = $(SRC_CFLAGS)
libbackend_a_SOURCES = \
	src/backend/attr.c src/backend/attr.h \
	src/backend/backend.h \
	src/backend/call.c src/backend/call.h \
	src/backend/handle.h \
	src/backend/open_state.h
