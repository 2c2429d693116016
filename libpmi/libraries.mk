# The C libraries. The Makefile at the top includes this.

CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy

# -fno-lto keeps the objects in a form whose symbols objcopy can change. -pthread matters to glibc before 2.34.
LIBRARY_FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -fno-lto -pthread

LIBRARY_NAMES = pmi pmi2
LIBRARIES = $(foreach name,$(LIBRARY_NAMES),$(addprefix $(BUILD)/lib/lib$(name),.so.0 .so .a))
LIBRARY_HEADERS = $(wildcard libpmi/include/*.h libpmi/src/*.h)
LIBRARY_OBJECTS = $(patsubst libpmi/src/%.c,$(BUILD)/libpmi/%.o,$(wildcard libpmi/src/*.c))
CORE_OBJECTS = $(filter-out $(LIBRARY_NAMES:%=$(BUILD)/libpmi/%.o),$(LIBRARY_OBJECTS))

# The versions of the protocols, for pkg-config.
pmi_VERSION = 1.2
pmi2_VERSION = 2.0

$(LIBRARY_OBJECTS): $(BUILD)/libpmi/%.o: libpmi/src/%.c $(LIBRARY_HEADERS) libpmi/libraries.mk
	@mkdir -p $(@D) $(BUILD)/lib
	$(CC) $(LIBRARY_FLAGS) -c -o $@ $<

$(BUILD)/lib/lib%.so.0: $(BUILD)/libpmi/%.o $(CORE_OBJECTS)
	$(CC) $(LIBRARY_FLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F) -o $@ $^

$(BUILD)/lib/lib%.so: $(BUILD)/lib/lib%.so.0
	ln -sf $(<F) $@

# An archive is one object in which the core is local. So its names clash with nothing, the other archive's included.
$(BUILD)/lib/lib%.a: $(BUILD)/libpmi/%.o $(CORE_OBJECTS)
	$(CC) -r -nostdlib -o $(BUILD)/libpmi/lib$*.o $^
	$(OBJCOPY) --localize-hidden $(BUILD)/libpmi/lib$*.o
	$(AR) rcs $@ $(BUILD)/libpmi/lib$*.o

# Without the run path, a program would load whichever PMI library the system has.
comma = ,
RUN_PATH = $(if $(filter /usr/lib /usr/lib64,$(LIBDIR)),, -Wl$(comma)-rpath$(comma)$${libdir})

.PHONY: $(LIBRARY_NAMES:%=install-lib%)
$(LIBRARY_NAMES:%=install-lib%): install-lib%: $(BUILD)/lib/lib%.so.0 $(BUILD)/lib/lib%.a
	install -d '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(INCLUDEDIR)'
	install -m 644 libpmi/include/$*.h '$(DESTDIR)$(INCLUDEDIR)'
	install -m 644 $(BUILD)/lib/lib$*.a '$(DESTDIR)$(LIBDIR)'
	install -m 755 $(BUILD)/lib/lib$*.so.0 '$(DESTDIR)$(LIBDIR)'
	ln -sf lib$*.so.0 '$(DESTDIR)$(LIBDIR)/lib$*.so'
	printf '%s\n' 'libdir=$(LIBDIR)' 'includedir=$(INCLUDEDIR)' '' \
	    'Name: $*' 'Description: The PMI client library of Muster' 'Version: $($*_VERSION)' \
	    'Cflags: -I$${includedir}' 'Libs: -L$${libdir}$(RUN_PATH) -l$*' 'Libs.private: -pthread' \
	    >'$(DESTDIR)$(LIBDIR)/pkgconfig/$*.pc'
	chmod 644 '$(DESTDIR)$(LIBDIR)/pkgconfig/$*.pc'
