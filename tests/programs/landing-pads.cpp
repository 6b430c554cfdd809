// One function has 300 landing pads. Each must be the one reached, with the values that were live at its call.
// needs: c++
extern "C" {
#include "check.h"
}

enum { PADS = 300 };
static volatile int cleanups;
struct Guard { ~Guard() { cleanups = cleanups + 1; } };

NOINLINE void step(int site, int failing) {
  Guard guard;
  if (site == failing) throw site;
}

#define SITE(n) try { step(n, failing); passed += n; } catch (int thrown) { return passed * 1000ll + thrown + n; }
#define TEN(n) SITE(n##0) SITE(n##1) SITE(n##2) SITE(n##3) SITE(n##4) SITE(n##5) SITE(n##6) SITE(n##7) SITE(n##8) SITE(n##9)
#define HUNDRED(n) TEN(n##0) TEN(n##1) TEN(n##2) TEN(n##3) TEN(n##4) TEN(n##5) TEN(n##6) TEN(n##7) TEN(n##8) TEN(n##9)

NOINLINE long long walk(int failing, int passed) {
  HUNDRED(1) HUNDRED(2) HUNDRED(3)
  return -passed;
}

int main() {
  int passed = OPAQUE(7);
  for (int site = 100; site < 100 + PADS; passed += site++) {
    cleanups = 0;
    expect(site, walk(site, OPAQUE(7)), passed * 1000ll + 2 * site);
    CHECK(cleanups == site - 99);
  }
  CHECK(walk(0, 7) == -passed);
  return failures();
}
