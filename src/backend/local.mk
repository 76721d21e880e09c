noinst_LIBRARIES += libbackend.a
libbackend_a_CFLAGS = $(SRC_CFLAGS)
libbackend_a_SOURCES = \
	src/backend/backend.h
