/* What `make demo` profiles: three small jobs that take different shares of the time. */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define COUNT 1000000
#define SIDE 400

static int compare_numbers(const void *a, const void *b)
{
	return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

NOINLINE static int find_median(void)
{
	static int numbers[COUNT];

	for (int i = 0; i < COUNT; i++)
		numbers[i] = (int)((unsigned)i * 2654435761U >> 1);
	qsort(numbers, COUNT, sizeof(numbers[0]), compare_numbers);
	return numbers[COUNT / 2];
}

NOINLINE static int is_prime(int number)
{
	for (int divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return 0;
	return 1;
}

NOINLINE static int count_primes(void)
{
	int primes = 0;

	for (int number = 2; number < 3 * COUNT; number++)
		primes += is_prime(number);
	return primes;
}

NOINLINE static double square_matrix(void)
{
	static double matrix[SIDE][SIDE];
	double sum = 0;

	for (int row = 0; row < SIDE; row++)
		for (int column = 0; column < SIDE; column++)
			matrix[row][column] = 1.0 / (row + column + 1);
	for (int row = 0; row < SIDE; row++)
		for (int column = 0; column < SIDE; column++)
			for (int k = 0; k < SIDE; k++)
				sum += matrix[row][k] * matrix[k][column];
	return sum;
}

int main(void)
{
	printf("median %d\n", find_median());
	printf("primes %d\n", count_primes());
	printf("matrix %.3f\n", square_matrix());
	return 0;
}
