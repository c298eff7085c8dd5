# The library that CUDA loads into the profiled program. It needs CUDA's headers, but no library.
INJECT := $(BUILD)/lib/perfpipe/libperfpipe_cupti.so
INJECT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard cupti_inject/*.c lib/guest/*.c))

CUDA_INCLUDES := $(addprefix -isystem ,$(wildcard $(CUDA_HOME)/include \
	$(CUDA_HOME)/extras/CUPTI/include))
HAVE_CUDA := $(shell $(CC) $(CUDA_INCLUDES) -include cupti_activity.h -include nvtx3/nvToolsExt.h \
	-E -x c /dev/null >/dev/null 2>&1 && echo yes)

.PHONY: inject
all: inject

ifdef HAVE_CUDA
inject: $(INJECT)
else
inject:
	@echo "No CUPTI and NVTX headers in CUDA_HOME=$(CUDA_HOME): building without GPU recording."
endif

$(INJECT_OBJECTS): COMPILE += $(CUDA_INCLUDES) -fPIC -fvisibility=hidden -fno-plt \
	-fasynchronous-unwind-tables

# libgcc's unwinder is linked in and hidden, so that the program's exceptions never reach it.
# The library has a thread and exit handlers, so it must outlive a dlclose().
$(INJECT): $(INJECT_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -shared -static-libgcc -Wl,--exclude-libs,ALL -Wl,-z,nodelete -Wl,-z,now \
		-Wl,-Bsymbolic $^ -ldl -o $@

include tests/standin/build.mk tests/gpu/build.mk
