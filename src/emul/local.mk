noinst_LIBRARIES += libemul.a
libemul_a_SOURCES = \
	src/emul/emul.c src/emul/emul.h \
	src/emul/journey.c src/emul/journey.h \
	src/emul/link.c src/emul/link.h \
	src/emul/message.c src/emul/message.h \
	src/emul/server.c src/emul/server.h
