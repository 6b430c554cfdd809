/* An overflow of a large array reaches the guard before any other local. Model-written. */
#include "check.h"
struct request { long id, flags, is_admin, quota; };
void *volatile places[3];
void __stack_chk_fail(void) { _exit(failures()); }

NOINLINE void serve(void) {
    struct request request = {0};
    char large[16], small[4];
    places[0] = &request, places[1] = small, places[2] = large;
    CHECK(places[0] < places[1] && places[1] < places[2]);
    memset(places[2], 'A', 24);
    CHECK(!((struct request *)places[0])->id);
}

int main(void) { return serve(), 2; }
