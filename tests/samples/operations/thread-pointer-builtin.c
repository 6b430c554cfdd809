// Allocators use the thread pointer as a thread's identity: steady within a thread, different between threads.
// needs: threads
#include "check.h"
__attribute__((noinline)) void *identity(void *unused) { return __builtin_thread_pointer(); }
int main(void) {
  pthread_t other;
  void *theirs, *ours = identity(0);
  pthread_create(&other, 0, identity, 0);
  pthread_join(other, &theirs);
  return !ours || !theirs || ours == theirs || ours != __builtin_thread_pointer();
}
