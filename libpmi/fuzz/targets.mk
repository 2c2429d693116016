# The C client's fuzz targets. The Makefile at the top includes this.

CLANG ?= clang
C_FUZZ_TARGETS = $(basename $(notdir $(wildcard libpmi/fuzz/*.c)))
FUZZED_SOURCES = $(addprefix libpmi/src/,nodemap.c reply.c request.c segment.c snapshot.c text.c)

$(BUILD)/fuzz/%: libpmi/fuzz/%.c libpmi/fuzz/target.h $(FUZZED_SOURCES) $(LIBRARY_HEADERS)
	@mkdir -p $@.corpus
	$(CLANG) -std=c11 -D_GNU_SOURCE -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -o $@ $< $(FUZZED_SOURCES)

# libFuzzer counts in seconds, so 1m30s becomes 1*60+30+0. It adds what it learns to the first folder only.
.PHONY: $(C_FUZZ_TARGETS:%=fuzz/libpmi/%)
$(C_FUZZ_TARGETS:%=fuzz/libpmi/%): fuzz/libpmi/%: $(BUILD)/fuzz/%
	$< -max_total_time=$$(($(subst s,+,$(subst m,*60+,$(subst h,*3600+,$(FUZZTIME))))0)) -timeout=10 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=libpmi/fuzz/seeds/$*/ $<.corpus libpmi/fuzz/seeds/$*
