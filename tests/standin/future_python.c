/* Preloaded, this makes the injection library think that it is in a Python it has never met. */
const char *Py_GetVersion(void);

const char *Py_GetVersion(void)
{
	return "3.99.1 (main)";
}
