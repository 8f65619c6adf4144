KERNEL ?= /lib/modules/$(shell uname -r)/build
BASE_TYPES ?= /sys/kernel/btf/vmlinux

all: hello.ko greet

# The kernel's build gives a module its types only where it has vmlinux at hand, so pahole is run here instead.
hello.ko: hello.c hello.h Kbuild
	$(MAKE) -C $(KERNEL) M=$(CURDIR) CONFIG_DEBUG_INFO_BTF_MODULES= modules
	pahole -J --btf_base $(BASE_TYPES) $@

greet: greet.c hello.h
	$(CC) -O1 -g -Wall -Wextra -o $@ greet.c

clean:
	$(MAKE) -C $(KERNEL) M=$(CURDIR) clean
	rm -f greet

.PHONY: all clean
