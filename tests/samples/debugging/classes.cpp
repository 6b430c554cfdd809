namespace geometry {
enum class Kind : unsigned char { Round = 1, Angular = 200 };
struct Base { virtual int corners() const { return 0; } int tag = 7; static const int limit = 12; };
struct Shared { long common = 99; };
template <typename T, int N> class Polygon : public Base, public virtual Shared {
public:
    int corners() const override { return N; }
    T perimeter(const T &scale) const;
    static int made;
    Kind kind = Kind::Angular;
private:
    T sides[N] = {3, 4, 5};
};
template <typename T, int N> int Polygon<T, N>::made = 41;
}

extern "C" __attribute__((noinline)) void stop(const void *kept) { __asm__ volatile("" : : "r"(kept) : "memory"); }

template <typename T, int N> __attribute__((noinline)) T geometry::Polygon<T, N>::perimeter(const T &scale) const {
    T sum = 0;
    for (T side : sides) sum += side;
    stop(this);
    return sum * scale + made;
}

using namespace geometry;

int main() {
    Polygon<short, 3> triangle;
    Base *base = &triangle;
    int Base::*member = &Base::tag;
    stop(base);
    return triangle.perimeter(2) + base->*member != 72;
}
