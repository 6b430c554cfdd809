/* Constructors run by rising priority and destructors by falling priority. Only the last destructor exits with 0. */
#include "check.h"

static volatile int trace;

__attribute__((constructor)) static void third(void) { trace = trace * 10 + 3; }
__attribute__((constructor(2000))) static void second(void) { trace = trace * 10 + 2; }
__attribute__((constructor)) static void fourth(void) { trace = trace * 10 + 4; }
__attribute__((constructor(300))) static void first(void) { trace = trace * 10 + 1; }
__attribute__((destructor(2000))) static void sixth(void) { trace = trace * 10 + 6; }
__attribute__((destructor)) static void fifth(void) { trace = trace * 10 + 5; }

__attribute__((destructor(300))) static void last(void) {
  CHECK(trace == 123456);
  _exit(failures());
}

int main(void) {
  CHECK(trace == 1234);
  return 2;
}
