pub struct Audit;
pub struct Loss;
