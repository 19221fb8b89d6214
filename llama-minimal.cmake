# The Makefile has llama.cpp's build read this file. llama-cpp-python forces on the library behind llama.cpp's
# command-line tools, and never loads it. A plain variable hides that forced setting, which a -D flag cannot.
set(LLAMA_BUILD_COMMON OFF)
