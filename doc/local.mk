EXTRA_DIST += doc
dist_man_MANS += doc/nfschunkfs.8 doc/mount.nfschunkfs.8 doc/mount.fuse.nfschunkfs.8

install-pages:
	$(MKDIR_P) "$(DESTDIR)$(docdir)/doc"
	for page in $(srcdir)/doc/*.md $(srcdir)/doc/*.png $(srcdir)/doc/*.svg; do \
		test ! -f "$$page" || $(INSTALL_DATA) "$$page" "$(DESTDIR)$(docdir)/doc" || exit; \
	done

uninstall-pages:
	for page in $(srcdir)/doc/*; do rm -f "$(DESTDIR)$(docdir)/doc/$${page##*/}"; done
	-rmdir "$(DESTDIR)$(docdir)/doc" "$(DESTDIR)$(docdir)"
