// Half a second in templates, the standard library, the allocator and the PLT between them.
#include <ctime>
#include <map>
#include <sstream>
#include <string>

namespace shelf
{
template <typename Value> struct Index {
	std::map<std::string, Value> entries;

	__attribute__((noinline)) void add(Value value)
	{
		std::ostringstream key;

		key << "a key too long to be kept in place " << value % 5000;
		entries[key.str()] += value;
	}
};
} // namespace shelf

int main()
{
	shelf::Index<long> index;

	while (std::clock() < CLOCKS_PER_SEC / 2)
		for (long value = 0; value < 5000; value++)
			index.add(value);
}
