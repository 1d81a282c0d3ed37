__managed__ int calls;
